"""The job that fits a linear classifier and keeps its head, which a replay never does."""

from dataclasses import dataclass

from worthit.jobs.job import Context, Job, Needs, Outputs, Sampler, Spec, Work
from worthit.learners import heads, linear
from worthit.learners.jobs import Fit
from worthit.store import weights


@dataclass(frozen=True)
class KeepHead(Job):
    fit: Fit

    @property
    def spec(self) -> Spec:
        return {"kind": "head", "version": 1, "classifier": self.fit.key}

    @property
    def needs(self) -> Needs:
        return self.fit.needs

    def work(self) -> Work:
        return self.fit.work()

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        return self.fit.smaller(some, rows)

    def run(self, context: Context) -> Outputs:
        fitted, file = self.fit.classifier(context), context.draft / heads.FILE
        assert isinstance(fitted, linear.Fitted)
        heads.write_head(fitted.head, file)
        return {**fitted.facts, "weights": weights.put(context.store, context.key, file)}
