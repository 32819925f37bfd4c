def sub(p,*ab):
  p='plugins/segpipe_plugins/'+p; s=open(p).read()
  for a,b in zip(ab[::2],ab[1::2]): assert a in s,(p,a); s=s.replace(a,b,1)
  open(p,'w').write(s)
sub('__init__.py','from segpipe_plugins.data_terms.rigid','from segpipe_plugins.data_terms.prototypes import Prototypes\nfrom segpipe_plugins.data_terms.rigid','        Shaded,\n','        Shaded,\n        Prototypes,\n')
sub('data_terms/shading/classes.py','from segpipe_plugins.data_terms.shading.pooling import Sample\n','','\n\nimport numpy','\nfrom typing import Any, Protocol\n\nimport numpy',
'class Classes(','''class ClassPool(Protocol):
    """Gathers each image's `class_sample`, and finds the means that a batch shares."""

    def add(self, sample: Any, rng: np.random.Generator) -> None: ...

    def means(
        self,
        count: int | None,
        label_bits: float,
        refitted: Callable[[int, Floats], Floats],
        rng: np.random.Generator,
    ) -> Floats: ...


class Classes(''','''-> Sample:
        """What the image gives to a batch's pool."""
        raise self.lacking()
''','''-> Any:
        """What the image gives to a batch's pool."""
        raise self.lacking()

    def class_pool(self, images: int) -> ClassPool:
        """An empty pool for so many images."""
        raise self.lacking()
''')
L='LEAST_POOLED = 200  # Plateaus from each image, however many there are.\n'
sub('tasks/segment/classes.py','from segpipe_plugins.data_terms.shading.pooling import POOLED, Pool\n','',L,'','Pool(max(POOLED // len(batch.jobs), LEAST_POOLED))','Classes(pipeline.data_term).class_pool(len(batch.jobs))')
sub('data_terms/shading/pooling.py','all the images together.\n','all the images together.\n'+L,'''up to `each` plateaus of every image."""

    def __init__(self, each: int) -> None:
        self._each, self._most = each, 1''','''an equal number of plateaus from each of so many images."""

    def __init__(self, images: int) -> None:
        self._each, self._most = max(POOLED // images, LEAST_POOLED), 1''')
sub('data_terms/shaded.py','import Sample','import Pool, Sample','    def _layout(','    def class_pool(self, images: int) -> Pool:\n        return Pool(images)\n\n    def _layout(')
