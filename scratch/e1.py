from lab import *
D=load(80)
for d in D: d['f']=pool(d,pca(unit(net(d,'s800'))))
fn=lambda d,p: hier(d,p,d['f'],p.get('cue',0)*dist(d,d['f']))
show('base',D,fn,P0); t=time.process_time()
for q in dict(g=5,w=14000,lc=1200),dict(g=15,w=20000,lc=2000),dict(g=15,v=.2,w=20000,lc=2000),dict(g=15,w=50000,lc=2000,cue=6),dict(g=15,w=150000,lc=2000,cue=12),dict(g=15,w=20000,lc=2000,cue=8,ev=.5),dict(g=0,w=20000,cue=8),dict(g=20,lab=0,tex=0,w=20000,lc=2000,cue=6): show(str(q),D,fn,P0|q)
print(time.process_time()-t)
