import segpipe


class Length(segpipe.Task):
    name = "length"
    suffixes = frozenset({".txt"})
    needs = ()
    times: int = 1

    def run(self, job):
        size = len(job.input.read_text()) * self.times
        return segpipe.Outcome({"length.txt": str(size).encode()}, [{"size": size}])


@segpipe.hookimpl
def segpipe_tasks():
    return [Length]
