"""A task scheduler whose commands and schedules are items in a content tree."""

import lazy_loader

from tasktree.host import late_imports as _late_imports

# `__init__.pyi` lists the public names. A worker that needs only `current_job` should not wait for SQLAlchemy.
_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = _late_imports.delaying_forks()(_import_name)
