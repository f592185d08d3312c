"""The Python step of format-2-labels.yaml. It is never changed."""


def capitalise(word):
    with open("ran", "a") as ran:
        print("python", word, file=ran)
    return word.upper()
