"""TRANSITION."""


class Rounding:
    def check_columns(self, columns: object) -> None:
        pass
