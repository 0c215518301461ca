title: Housekeeping
description: Backs up the store and empties the outbox, nightly.
on_activate: {type: housekeeping, method: make_outbox}
