"""A task scheduler whose commands and schedules are items in a content tree."""

import lazy_loader

# `__init__.pyi` lists the public names. A worker that needs only `current_job` should not wait for SQLAlchemy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
