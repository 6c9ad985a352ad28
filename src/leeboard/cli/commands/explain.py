import click


@click.command("explain")
@click.argument("rule", required=False)
@click.option("--markdown", is_flag=True, help="Print every rule's page, as the manual has them.")
def command(rule: str | None, markdown: bool) -> int:
    """Say what a rule finds and why it matters, with examples; with no RULE, list the rules."""
    from leeboard.diagnostics.code import all_codes
    from leeboard.invariants import pages

    if rule is not None:
        click.echo(pages.rule_page(pages.find_rule(rule)), nl=False)
    elif markdown:
        click.echo(pages.manual(), nl=False)
    else:
        width = max(map(len, all_codes()))
        for name, each in all_codes().items():
            click.echo(f"{name:<{width}}  {each.severity:<7}  {pages.summary(each)}")
    return 0
