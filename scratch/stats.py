import pickle,numpy as np,collections,time,sys
from segpipe_plugins.tasks.segment import plain,palette,survey
exec(sys.argv[1] if sys.argv[1:] else '')
R=collections.defaultdict(list);T=[]
for k,sc,l,t in pickle.load(open('/tmp/plain_cache.pkl','rb')):
    t=time.process_time();c=plain.Classes.missed_by(l,sc,np.random.default_rng(0)); R[k].append(tuple(plain.LOG));T.append(time.process_time()-t)
for k,r in R.items():
    r=sorted(r); r=r[-16:] if k=='photo' else r[:9]
    print(k,' '.join('%.2f/s%d/K%d/R%d/c%.0f'%x for x in r).replace('/c0',''))
print(np.median(T[-200:]),np.mean(T[-200:]))
