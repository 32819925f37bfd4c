from real import *
for o in dict(channels=8,bandwidth=35),dict(channels=8,bandwidth=40):
 R={}
 for p in paths():
  T=np.load(p.with_suffix('.npz'))['segmentations'][:,::3,::3]; t=time.process_time(); pr=prep(p,**{'features__dinov2__'+k:v for k,v in o.items()})
  for d in 1,.75,1.33:
    r=pr.solve(d); u=time.process_time()-t
    R.setdefault(d,[]).append([*sc(r.labels[::3,::3],T),len(r.models),u]); t=time.process_time()
 for k,v in R.items(): v=np.mean(v,0); print(o,k,J(v).round(4),v.round(3),flush=True)
