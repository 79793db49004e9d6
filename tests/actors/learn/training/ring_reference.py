"""Sharded and averaged training in double precision, one example at a time, with no batching.

An example is a label and a list of (slot, value). Only the default update is covered.
"""

import math
from collections import defaultdict
from itertools import pairwise

CONSTANT = 11650396


def slope(loss, p, y):
    if loss == "squared":
        return 2 * (p - y)
    if loss == "logistic":
        return -y / (1 + math.exp(y * p))
    if loss == "hinge":
        return -y if y * p < 1 else 0
    return 0 if p == y else math.copysign(0.5, p - y)


def invariant_step(loss, p, y, rate, reach):
    if loss == "squared":
        return (y - p) * (1 - math.exp(-2 * rate * reach)) / reach
    if loss == "hinge":
        return y * min(rate, (1 - y * p) / reach)
    if loss == "quantile":
        return math.copysign(min(rate / 2, abs(y - p) / reach), y - p)
    low, high, target = y * p, y * p + rate * reach, rate * reach + y * p + math.exp(y * p)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if middle + math.exp(middle) < target else (low, middle)
    return (y * low - p) / reach


class Learner:
    def __init__(self, loss):
        self.loss = loss
        self.w, self.g, self.s = defaultdict(float), defaultdict(float), defaultdict(float)
        self.norms = self.weight = 0.0

    def dot(self, features):
        return sum(self.w[i] * x for i, x in features)

    def step(self, features, p, y, h=1.0, share=1.0):
        """Returns the change of each feature's weight."""
        gradient = slope(self.loss, p, y)
        if not features or h == 0 or gradient == 0:
            return []
        rates, reach, norm = {}, 0.0, 0.0
        for i, x in features:
            self.g[i] += h * gradient**2 * x**2
            if abs(x) > self.s[i]:
                self.w[i] *= self.s[i] / abs(x)
                self.s[i] = abs(x)
            rates[i] = 1 / (math.sqrt(self.g[i]) * self.s[i])
            reach += x**2 * rates[i]
            norm += (x / self.s[i]) ** 2
        self.norms += h * norm * share
        self.weight += h
        factor = math.sqrt(self.weight / self.norms)
        length = invariant_step(self.loss, p, y, 0.5 * h, reach * share * factor) * factor
        changes = [(i, length * x * rates[i]) for i, x in features]
        for i, change in changes:
            self.w[i] += change
        return changes


class Range:
    def __init__(self, loss):
        self.low, self.high = (-50, 50) if loss == "logistic" else (0, 0)

    def widen(self, y):
        self.low, self.high = min(self.low, y), max(self.high, y)

    def clip(self, p):
        return min(max(p, self.low), self.high)


def sharded(examples, loss, bits, shards, delay, rule):
    """The prediction for each example."""
    learners, combiner, limits = [Learner(loss) for _ in range(shards)], Learner(loss), Range(loss)
    bounds = [(k << bits) // shards for k in range(shards + 1)]
    constant = CONSTANT % (1 << bits)
    predictions, history = [], []
    for y, features in examples:
        limits.widen(y)
        views = []
        for low, high in pairwise(bounds):
            mine = constant if rule == "global" else low + constant % (high - low)
            views.append([(i, x) for i, x in [*features, (mine, 1)] if low <= i < high])
        raw = [learner.dot(view) for learner, view in zip(learners, views, strict=True)]
        gains = [max(0, combiner.w[k]) for k in range(shards)]
        undo = [[] for _ in range(shards)]
        if rule == "global":
            p = limits.clip(sum(raw))
        else:
            inputs = [(k, limits.clip(r)) for k, r in enumerate(raw) if limits.clip(r) != 0]
            p = limits.clip(combiner.dot([*inputs, ("constant", 1)]))
            combiner.step([*inputs, ("constant", 1)], p, y)
            undo = [learners[k].step(views[k], limits.clip(raw[k]), y) for k in range(shards)]
        predictions.append(p)
        history.append((y, len(features) + 1, p, list(zip(views, raw, gains, undo, strict=True))))

        if len(history) > delay and rule != "local":
            y, count, p, parts = history[-1 - delay]
            for learner, (view, then, gain, changes) in zip(learners, parts, strict=True):
                share = count / max(len(view), 1)
                if rule == "global":
                    change = learner.dot(view) - then
                    learner.step(view, limits.clip(p + change), y, share=share)
                elif rule == "corrective":
                    for i, change in changes:
                        learner.w[i] -= change
                    learner.step(view, p, y, share=share)
                else:
                    learner.step(view, p, y, h=gain)
    return predictions


def averaged(examples, loss, bits, replicas, passes):
    """The predictions of the last pass. The labels must be -1 and 1 from the start."""
    learners = [Learner(loss) for _ in range(replicas)]
    limits = [Range(loss) for _ in range(replicas)]
    for _ in range(passes):
        predictions = []
        for number, (y, features) in enumerate(examples):
            turn = number // 256 % replicas
            view = [*features, (CONSTANT % (1 << bits), 1)]
            limits[turn].widen(y)
            predictions.append(limits[turn].clip(learners[turn].dot(view)))
            learners[turn].step(view, predictions[-1], y)
        for i in {i for learner in learners for i, g in learner.g.items() if g > 0}:
            total = sum(each.g[i] for each in learners)
            w = sum(each.g[i] * each.w[i] for each in learners) / total
            g = sum(each.g[i] ** 2 for each in learners) / total
            s = max(each.s[i] for each in learners)
            for each in learners:
                each.w[i], each.g[i], each.s[i] = w, g, s
    return predictions
