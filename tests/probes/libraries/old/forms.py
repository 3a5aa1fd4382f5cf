"""A library of data models, in which a field that allows None has that as its default."""


class Model:
    __fields__ = ()

    def __init__(self, **data): ...

    @classmethod
    def parse_obj(cls, data):
        return cls(**data)
