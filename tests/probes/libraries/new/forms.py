"""The library of ../old/forms.py, in which only a field with a default may be left out."""


class Model:
    __fields__ = ()

    def __init__(self, **data):
        for cls in type(self).__mro__:
            for name in vars(cls).get("__annotations__", ()):
                if name not in data and not hasattr(self, name):
                    raise ValueError(f"{name} is required")

    @classmethod
    def parse_obj(cls, data):
        return cls(**data)
