"""Small item files in each format, and trees made of them."""

import uuid

from tasktree.content.tree import Tree


def guid(number):
    return "{" + str(uuid.UUID(int=0xABC << 116 | number)).upper() + "}"


def yml_fields(fields, indent=""):
    text = ""
    for number, (name, value) in enumerate(fields.items(), 900):
        if "\n" in value or value == "|":
            value = "|" + "".join(f"\n{indent}    {line}" for line in value.split("\n"))
        elif '"' in value:
            value = '"' + value.replace('"', '\\"') + '"'
        text += f'{indent}- ID: "{guid(number)[1:-1]}"\n{indent}  Hint: {name}\n{indent}  Value: {value}\n'
    return text


def yml(path, number, fields=None, *, parent=0, template=0, database="master"):
    ids = [guid(each)[1:-1].lower() for each in (number, parent, template)]
    return (
        f'\ufeff---\nID: "{ids[0]}"\nParent: "{ids[1]}"\nTemplate: "{ids[2]}"\nPath: {path}\nDB: {database}\n'
        f"SharedFields:\n{yml_fields(fields or {})}"
    )


def item_fields(fields):
    return "".join(
        f"----field----\nfield: {guid(900)}\nname: {name}\nkey: {name.lower()}\n"
        f"content-length: {len(value)}\n\n{value}\n"
        for name, value in fields.items()
    )


def dot_item(path, number, fields=None, *, template=0, template_name="Folder"):
    return (
        f"----item----\nversion: 1\nid: {guid(number)}\ndatabase: master\npath: {path}\nparent: {guid(0)}\n"
        f"name: x\ntemplate: {guid(template)}\ntemplatekey: {template_name}\n\n{item_fields(fields or {})}"
    )


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def tree_of(folder, files, **options):
    write(folder, files)
    tree = Tree("master", folder, **options)
    tree.refresh()
    return tree


def paths(items):
    return [item.path.removeprefix("/sitecore") for item in items]
