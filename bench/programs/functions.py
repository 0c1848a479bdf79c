def words(line):
    for word in line.split():
        yield word, 1


def total(key, values):
    yield key, sum(values)
