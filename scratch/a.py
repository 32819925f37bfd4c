import segpipe,numpy as np,time,glob
P=sorted(glob.glob('/work/shared/data/bsds500/train/*.jpg'))[:12]; r=[]
for p in P:
  a,b=time.perf_counter(),time.process_time(); segpipe.segment(p,'semantic'); r.append((time.perf_counter()-a,time.process_time()-b))
print(np.round(r,2).T)
