"""The content tree: items, and the files that hold them.

`formats` parses one file, `disk` finds and watches files, `tree` turns them into items, `query` selects among
the items, and `edit` writes changes back. Commands see only `Item`; the rest of tasktree also uses `internals`.
"""
