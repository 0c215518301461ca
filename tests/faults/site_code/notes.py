"""What the site's own code writes down: a line of JSON for each fact, in one atomic append."""

import json
import os
import resource

# A worker inherits the limit that stands in for a full disk, and the evidence must get out all the same.
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.getrlimit(resource.RLIMIT_FSIZE)[1],) * 2)
_NOTES = os.open(os.path.join(os.environ["FAULTS_RIG"], "notes"), os.O_WRONLY | os.O_APPEND)


def note(what, **facts):
    os.write(_NOTES, json.dumps({"what": what, **facts}).encode() + b"\n")
