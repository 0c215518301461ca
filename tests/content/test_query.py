import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasktree.content.query import evaluation
from tasktree.content.query.syntax import AXES, QueryError
from tasktree.content.selection import select
from tasktree.content.tree import Tree
from tests.content.samples import dot_item, guid, tree_of, yml


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    files = {
        "c/A.yaml": f"ID: {guid(1)}\nTemplate: Page\nPage title: Hello World\nN: 9",
        "c/A/X.yaml": "Tags: [red, blue]\ne-mail: a\nLast mod: 1\nLine-1: b\n__Sortorder: -5",
        "c/A/Y.yaml": "Template: /templates/Article",
        "c/B and C.yaml": "N: 10\nOrder by: x",
        "c/B and C/Z.yaml": f"Template: {guid(6)}",
        "c/e-mail.yml": yml("/sitecore/c/e-mail", 2, template=5, parent=77).replace(
            "DB:", f"BranchID: {guid(8)}\nDB:"
        ),
        "t.yml": yml("/sitecore/templates/Article", 5),
        "o.item": dot_item("/sitecore/c/Old", 3, template=6, template_name="Legacy"),
    }
    return tree_of(tmp_path_factory.mktemp("tree"), files)


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("/sitecore", "sitecore"),
        ("/*", "sitecore"),
        ("/sitecore/..", ""),
        ("/C/a/*/", "X,Y"),
        ("query: /*/c/#e-mail# | /c/e-mail | /c/B and C", "B and C,e-mail"),
        ("//Z | //X", "X,Z"),
        ("./* | ..", "c,X,Y"),
        ("X", "X"),
        (f"{guid(1)}/*", "X,Y"),
        ("//X/ancestor::*", "sitecore,c,A"),
        ("//X/ancestor-or-self::*[2]", "A"),
        ("descendant-or-self::*", "A,X,Y"),
        ("/c/descendant::*[3]", "Y"),
        ("//X/parent::A/self::*/child::Y", "Y"),
        ("following::*", "B and C,e-mail,Old"),
        ("//Old/preceding::*[1]", "e-mail"),
        ("/c//*[position() = 1]", "A,X,Z"),
        ("/c/*[position()=last()]", "Old"),
        ("/c/*[@N != ''][last()]", "B and C"),
        ("//*[@Page title='Hello World' and @#page title# != \"hello world\"]", "A"),
        ("//*[@Order by = 'x' OR @N='9' and @No='x']", "B and C"),
        ("//*[(@N='9' or @N='10') and not(@Order by)]", "A"),
        ("//*[@N > 9]", "B and C"),
        ("//*[@N >= '9']", "A"),
        (
            "//*[contains(@Tags, 'blue') or endswith(@@name, 'ld') or startswith(@@key, 'b ')]",
            "X,B and C,Old",
        ),
        ("//*[CompareCaseInsensitive(@@name, 'OLD') = true()]", "Old"),
        ("//*[@@templatename='Article']", "Y,e-mail"),
        ("//*[@@templatekey='legacy' or @@templatename='Page']", "A,Z,Old"),
        (f"//*[@@templateid='{guid(5)}']", "Y,e-mail"),
        (f"//*[@@parentid='{guid(1)}' or @@parentid='{guid(77)}' or @@id='{guid(3)}']", "X,Y,e-mail,Old"),
        ("//*[../@N = '10']", "Z"),
        ("/c/*[./*[@Tags] or Z]", "A,B and C"),
        ("//*[@Page title='hello%']", ""),
        ("fast://*[@Page title='hel%O%d']", "A"),
        ("fast://*[@Page title='hello world%d']", ""),
        (f'//*[@@tid="{guid(5)}"]', "Y,e-mail"),
        ("//*[@@template='Page' or @@template='legacy']", "A,Z,Old"),
        (f"//*[@@mid='{guid(8)}' and @@masterid != '']", "e-mail"),
        ("/c/*[@@mid != '{00000000-0000-0000-0000-000000000000}']", "e-mail"),
        ("/c/A/*[@@sortorder < -1]", "X"),
        ("/c/A/*[@@sortorder = '0']", "Y"),
        ("//*[@N + 1 = 10]", "A"),
        ("//*[@N-1=9 and @N - 1 = 9 and @N -1 = 9 and -@N = -10]", "B and C"),
        ("//*[1 + @N*2 - 4 div 2 = 17 and (1 + @N) * 2 = 20]", "A"),
        ("//*[@N mod 2 = 0 and @N DIV 4 = 2.5 and 0.1 + 0.2 = 0.3]", "B and C"),
        ("//*[@N div 0 = 0 or @N mod 0 = 0 or @Missing + 1 = 1]", ""),
        ("/c/*[last()-1]", "e-mail"),
        ("/c//*[3 - 1]", "Y,B and C"),
        ("/c/*[position() mod 2 = 1]", "A,e-mail"),
        ("/c/*[@N > 8 xor @N > 9]", "A"),
        ("/c/*[@N xor true and false or false]", "A,B and C"),
        ("//*[@e-mail='a' and @Last mod = true and @#Line-1#='b' and @ Tags]", "X"),
        ("/c/#$name#", ""),
        ("/c/A[" + "1+" * 5000 + "1 = 5001]", "A"),
    ],
    ids=lambda value: value[:60],
)
def test_queries(tree, query, names):
    assert ",".join(item.name for item in tree.query(query, tree.get("/c/A"))) == names


@pytest.mark.parametrize(
    ("query", "place", "words"),
    [
        ("query:/c/*[@N='9'", 18, "]"),
        ("/c/*[@N='9]", 9, "never closed"),
        ("/c/*[@N=]", 9, "a value in quotes"),
        ("/c/*[@N=x]", 8, "put text in quotes"),
        ("/c/*[@@tempatename='x']", 6, "did you mean templatename"),
        ("/c/*[contain(@N, 'x')]", 6, "did you mean contains"),
        ("/c/*[contains(@N)]", 6, "takes 2"),
        ("/c/ancestors::*", 4, "did you mean ancestor"),
        ("query:$site/Data/*", 7, "$site is a token"),
        ("/c/*[@Date < $today]", 14, "$today is a token"),
        ("/c/*[@Line-1 = 'b']", 14, "put # on both sides"),
        ("/c/*[@N + 'x' = 1]", 9, "takes numbers"),
        ("/c/*[@@pid='x']", 6, "use one of"),
        ("/c/*[@@parentname='x']", 6, "use one of"),
        ("/c/*[icontains(@N, 'x')]", 6, "use one of"),
        ("/c//", 3, "after //"),
        ("", 1, "a name"),
        ("*" + "[*" * 5000, 66, "32 levels"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_point_at_the_place(tree, query, place, words):
    with pytest.raises(QueryError) as caught:
        tree.query(query)
    assert f"at character {place}:" in str(caught.value)
    assert words in str(caught.value)


PIECES = [
    *"/*.[]()|=<,'#@ 1A+-$0",
    " div ",
    " mod ",
    " xor ",
    "//",
    "..",
    "@N",
    "@@id",
    "'x'",
    " and ",
    "not(",
    "last()",
    "parent::",
    guid(1),
]


@given(
    st.text(max_size=12) | st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["{}", "//*[{}]"])
)
def test_any_text_gives_items_in_order_or_a_query_error(tree, text, frame):
    try:
        found = tree.query(frame.format(text))
    except QueryError as error:
        assert "^" in str(error)
    else:
        assert found == [item for item in tree.walk() if item in found]


@given(st.lists(st.sampled_from(AXES), max_size=4))
def test_steps_taken_together_equal_steps_taken_item_by_item(tree, axes):
    items = tree.query("/c/*")
    for axis in axes:
        items = {found for item in items for found in tree.query(f"{axis}::*", item)}
    assert set(tree.query("/c/*" + "".join(f"/{axis}::*" for axis in axes))) == set(items)


def test_work_grows_with_the_tree_or_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "_FREE_VISITS", 10)
    wide = tree_of(tmp_path, {f"{number}.yaml": "" for number in range(600)})
    for query in ("//*/following::*", "//*/preceding::*[1]", "//*[../*[@@name='1']][position() > 1]"):
        assert len(wide.query(query)) == 599
    with pytest.raises(QueryError, match="limit"):
        wide.query("//*[following::*[@V='x']]")


def test_the_worked_answers(shared):
    habitat = Tree("master", shared / "sitecore/habitat-content")
    habitat.refresh()
    cases = dict(line.split("\t") for line in (shared / "cases/queries.tsv").read_text().splitlines()[1:])
    assert {query: str(len(habitat.query(query))) for query in cases} == cases


def test_items_may_give_each_query_its_own_prefix(tree):
    items = select(tree, "query://Z | fast://*[@Page title='hello%' or @N='a|b']\nquery://X", None)
    assert [item.name for item in items] == ["Z", "A", "X"]
