"""Scores reviews in batches, with a model that is slow to load."""

import time

from aiostream_mr import batched, task


class Model:
    """Stands in for a real one, which would go on the GPU that $AIOMR_SLOT picks."""

    def __init__(self):
        time.sleep(0.5)
        self.weights = {"good": 1, "great": 2, "poor": -1, "awful": -2}

    def predict(self, texts):
        return [sum(self.weights.get(word, 0) for word in text.split()) for text in texts]


@batched(64)
class Scorer:
    def __init__(self):  # Once in each worker, however many files there are.
        self.model = Model()

    def __call__(self, lines):
        products, texts = zip(*(line.split("\t") for line in lines), strict=True)
        task.count("scoring", "reviews", len(lines))
        return zip(products, self.model.predict(texts), strict=True)


def mean(product, scores):
    scores = list(scores)
    yield product, sum(scores) / len(scores)
