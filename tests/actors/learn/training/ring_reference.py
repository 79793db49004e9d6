"""Sharded and averaged training in double precision, one example at a time, with no batching.

An example is a label and a list of (slot, value). The default update and FTRL are covered.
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


def shrink(value, by):
    return math.copysign(max(abs(value) - by, 0), value)


class Learner:
    def __init__(self, loss, l1=0, l2=0, rate=0.5):
        self.loss, self.l1, self.l2, self.rate = loss, l1, l2, rate
        self.gravity, self.contraction = 0, 1
        self.touched = set()
        self.w, self.g, self.s = defaultdict(float), defaultdict(float), defaultdict(float)
        self.norms = self.weight = 0.0

    def dot(self, features):
        return self.contraction * sum(shrink(self.w[i], self.gravity) * x for i, x in features)

    def step(self, features, p, y, h=1.0, share=1.0):
        """Returns the change of each feature's weight."""
        gradient = slope(self.loss, p, y)
        if not features or h == 0 or gradient == 0:
            return []
        rates, reach, norm = {}, 0.0, 0.0
        for i, x in features:
            self.touched.add(i)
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
        length = invariant_step(self.loss, p, y, self.rate * h, reach * share * factor)
        self.contraction *= 1 + self.l2 * length / gradient
        self.gravity -= self.l1 * length / gradient
        changes = [(i, length * factor / self.contraction * x * rates[i]) for i, x in features]
        for i, change in changes:
            self.w[i] += change
        return changes

    def correct(self, features, p, y, share, changes):
        for i, change in changes:
            self.w[i] -= change
        self.step(features, p, y, share=share)


class Ftrl:
    """FTRL-Proximal, with alpha 0.5 and beta 1."""

    def __init__(self, loss, l1=0, l2=0):
        self.loss, self.l1, self.l2 = loss, l1, l2
        self.z, self.n = defaultdict(float), defaultdict(float)

    def weight(self, i):
        return -shrink(self.z[i], self.l1) / (self.l2 + 2 * (1 + math.sqrt(self.n[i])))

    def dot(self, features):
        return sum(self.weight(i) * x for i, x in features)

    def follow(self, features, gradient):
        for i, x in features:
            g = gradient * x
            sigma = 2 * (math.sqrt(self.n[i] + g * g) - math.sqrt(self.n[i]))
            self.z[i] += g - sigma * self.weight(i)
            self.n[i] += g * g

    def step(self, features, p, y, h=1.0, **_):
        """Returns the slope that it followed."""
        self.follow(features, h * slope(self.loss, p, y))
        return slope(self.loss, p, y)

    def correct(self, features, p, y, _share, followed):
        self.follow(features, slope(self.loss, p, y) - followed)


class Range:
    def __init__(self, loss):
        self.low, self.high = (-50, 50) if loss == "logistic" else (0, 0)

    def widen(self, y):
        self.low, self.high = min(self.low, y), max(self.high, y)

    def clip(self, p):
        return min(max(p, self.low), self.high)


def sharded(examples, loss, bits, shards, delay, rule, make=Learner):
    """The prediction for each example."""
    learners, combiner, limits = [make(loss) for _ in range(shards)], Learner(loss), Range(loss)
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
                    learner.correct(view, p, y, share, changes)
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


def merged(examples, bits, replicas, per_block, turns):
    """The predictions under --merge-every, with logistic loss, and the final weights."""
    learners = [Learner("logistic", rate=0.5 * replicas**0.25) for _ in range(replicas)]
    predictions = []
    per_round = per_block * replicas * turns
    for start in range(0, len(examples), per_round):
        for number, (y, features) in enumerate(examples[start : start + per_round]):
            learner = learners[number // per_block % replicas]
            view = [*features, (CONSTANT % (1 << bits), 1)]
            predictions.append(learner.dot(view))
            learner.step(view, predictions[-1], y)
        for i in set().union(*(each.touched for each in learners)):
            voters = [each for each in learners if i in each.touched]
            total = sum(each.g[i] for each in voters)
            w = sum(each.g[i] * each.w[i] for each in voters) / total
            g = sum(each.g[i] ** 2 for each in voters) / total
            s = max(each.s[i] for each in voters)
            for each in learners:
                each.w[i], each.g[i], each.s[i] = w, g, s
        norms = sum(each.norms for each in learners) / replicas
        weight = sum(each.weight for each in learners) / replicas
        for each in learners:
            each.norms, each.weight, each.touched = norms, weight, set()
    return predictions, learners[0].w
