"""What every command checks while its line is parsed."""

from typing import Any

from typer.core import TyperCommand, TyperOption

from derain_cli.errors import UsageError


class Command(TyperCommand):
    """Refuses two values for an option that takes one, of which typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [param for param in self.params if isinstance(param, TyperOption)]
        single = [option for option in options if not (option.multiple or option.is_flag)]
        parser = self.make_parser(ctx)
        for option in single:  # declared again, so that this parser keeps every value
            parser.add_option(option, option.opts, option.name, action="append")
        given = parser.parse_args(list(args))[0]
        for option in single:
            values = list(dict.fromkeys(given.get(str(option.name), [])))
            if len(values) > 1:
                raise UsageError(f"{option.opts[0]} takes one value, but got {' and '.join(values)}; give it once")
        return super().parse_args(ctx, args)
