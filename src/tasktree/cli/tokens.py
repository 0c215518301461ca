"""`tasktree token`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tasktree.cli import common, tables
from tasktree.cli.common import say
from tasktree.host import clock
from tasktree.text.timewords import when

if TYPE_CHECKING:
    from tasktree.site import Site

app = typer.Typer()
token = typer.Typer(no_args_is_help=True, help="Give programs their own tokens for the HTTP API.")
app.add_typer(token, name="token")


@token.command(
    context_settings={"allow_extra_args": True},
    epilog=common.examples(
        "token create grafana --role viewer",
        "token create shop --role starter --only Shop Reindex --expires 90d",
    ),
)
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="What the audit calls it.")],
    role: Annotated[
        Literal["viewer", "operator", "starter"],
        typer.Option(help="A viewer reads, an operator may do all, and a starter may only start work."),
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...", help="Hold a starter to these folders, tasks, commands and work item types."
        ),
    ] = None,
    expires: Annotated[
        str | None, common.time_option("A date, or a duration such as 90d. Default: never.")
    ] = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    from tasktree.recurrence import RecurrenceError, parse_duration
    from tasktree.site.access import tokens

    if context.args and not only:
        raise typer.BadParameter(f"{context.args[0]!r} is one name too many; limits go after --only.")
    with _site() as site:
        end = None
        if expires is not None:
            try:
                end = common.moment(expires, site.settings.time_zone, "--expires", end=True)
            except typer.BadParameter as not_a_time:
                try:
                    end = int(clock.now()) + parse_duration(expires)
                except RecurrenceError:
                    raise not_a_time from None
        names = [*(only or ()), *context.args]
        unknown = tokens.unknown_names(site, names) if names else []
        secret, made = tokens.create(site, name, tokens.AccessRole(role), common.who(), names, end)
    print(secret)
    limits = f", only for {', '.join(made.only)}" if made.only else ""
    until = f", until {when(end, site.settings.time_zone)}" if end else ""
    common.note(f"That is the {role} token {name}{limits}{until}. Copy it now: it cannot be shown again.")
    for each in unknown:
        common.note(f"Check {each!r}: no folder, command, work item type or single task has that name yet.")


@token.command("list")
def list_tokens(as_json: common.Json = False) -> None:
    """Show the tokens' names, roles and limits."""
    from tasktree.site.access import tokens

    with _site() as site:
        found, zone = tokens.listing(site), site.settings.time_zone
    if as_json:
        common.print_json([tokens.as_json(each) for each in found])
    elif not found:
        say("There are no tokens. `tasktree token create NAME --role ROLE` makes one.")
    else:
        rows = [
            (
                each.name,
                each.role,
                ", ".join(each.only),
                f"{when(each.created, zone)} by {each.created_by}",
                (when(each.expires, zone) if each.expires else "never")
                + (" (expired)" if tokens.has_expired(each) else ""),
            )
            for each in found
        ]
        tables.print_table(("Token", "Role", "Only", "Created", "Expires"), rows)


@token.command(epilog=common.examples("token revoke grafana"))
def revoke(name: Annotated[str, typer.Argument(help="A name from `tasktree token list`.")]) -> None:
    """End a token at once, on every server."""
    from tasktree.site.access import tokens

    with _site() as site:
        print(f"The token {tokens.revoke(site, name, common.who()).name} is revoked.")


def _site() -> Site:
    """Tokens need only the store, so the variables that other keys of the config read may be unset."""
    from tasktree.settings import KEYS_OF_CALLERS, load_settings
    from tasktree.site import Site

    return Site(load_settings(common.given_config(), needed=KEYS_OF_CALLERS))
