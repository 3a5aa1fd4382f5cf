def clean(text):
    return text.strip()


def scale(number, offset=0, by=2):
    return (number + offset) * by


stretch = scale
