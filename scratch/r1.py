from real import *
from dataclasses import replace
R={}
for p in paths()[::2]:
  T=np.load(p.with_suffix('.npz'))['segmentations'][:,::2,::2]; t=time.process_time(); pr=prep(p); pl=pr.pipeline
  for k,d,o in ('1',1,{}),('.75',.75,{}),('1.33',1.33,{}),('band',1,dict(band=2)),('unions',1,dict(sources=('pieces','pairs'),iterations=4)):
    pr.pipeline=replace(pl,solver=pl.solver.model_copy(update=o)); r=pr.solve(d); u=time.process_time()-t
    R.setdefault(k,[]).append([*sc(r.labels[::2,::2],T),len(r.models),u]); t=time.process_time()
for k,v in R.items(): v=np.mean(v,0); print(k,J(v).round(4),v.round(3))
