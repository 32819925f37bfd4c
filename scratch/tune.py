import pickle,numpy as np,collections,time,sys
from skimage import measure
from segpipe_plugins.tasks.segment import plain,palette,survey
import plain_structure as ps
C=[c for c in pickle.load(open('/tmp/plain_cache.pkl','rb')) if c[3] is not None and c[0] not in('photo','noise','ramp','texture')]
base=dict(vars(plain))
for arg in sys.argv[1:]:
    vars(plain).update(base); exec(arg,vars(plain)); R=collections.defaultdict(list);t0=time.process_time()
    for k,sc,l,t in C:
        c=plain.Classes.missed_by(l,sc,np.random.default_rng(0))
        if c: l=c.solved(1)[1].labels.reshape(l.shape)+1
        r=measure.label(l,connectivity=1); n=t.max() if k not in('fluorescence','stained','stack') else len(np.unique(t))-1
        R[k].append(2*ps.found(r,t)*n/(n+r.max()))
    print(arg.ljust(22),' '.join(f'{k[:3]+k[-1]} {np.mean(v):.2f}' for k,v in R.items()),round(time.process_time()-t0),flush=True)
