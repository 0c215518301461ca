def test_unquoted_true_false_and_null_in_any_yaml_spelling_reach_a_method_as_meant(site):
    site.code("""
        def take(a, b, quoted, label: str, maybe: str | None, nested, flag=True):
            note("took", got=repr([a, b, quoted, label, maybe, nested, flag]))
    """)
    values = "{a: False, b: NULL, quoted: 'False', label: TRUE, maybe: Null, nested: [True], flag: FALSE}"
    site.write(
        "sitecore.config.yaml",
        f"""
        scheduling:
          agents:
            - database: master
            - {{name: Plain, type: site_code.take, interval: 1h, parameters: {values}}}
        """,
    )
    tasks = "content/system/Tasks/Schedules"
    site.write(f"{tasks}/Take.yaml", f"Type: site_code.take\nSchedule: 1h\nParameters: {values}")
    site.write(
        f"{tasks}/Shell.yaml",
        "Shell: echo $DEBUG > debug\nSchedule: 1h\nParameters: {Environment: {DEBUG: False}}",
    )
    site.cli("validate", "--strict")
    site.once()
    site.cli("run", "Take", "--here", "--with", "a=True", "--with", "label=False")
    assert [note["got"] for note in site.notes()] == [
        *[repr([False, None, "False", "TRUE", None, [True], False])] * 2,
        repr([True, None, "False", "False", None, [True], False]),
    ]
    assert (site.folder / "debug").read_text() == "False\n"
