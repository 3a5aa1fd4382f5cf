def clean(text):
    return text.strip()


def scale(number, by=2):
    return number * by


stretch = scale
