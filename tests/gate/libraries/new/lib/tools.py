def clean(text):
    return text.strip()


def scale(number, by):
    return number * by


stretch = scale
