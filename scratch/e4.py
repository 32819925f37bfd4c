from lab import *
D=load(80)
def words(x,k,t):
  from segpipe.imaging.kmeans import kmeans_centres
  f=x.reshape(-1,x.shape[-1]); c=kmeans_centres(f,k); a=np.exp(-((f[:,None]-c)**2).sum(-1)/t); return (a/a.sum(1,keepdims=True)).reshape(*x.shape[:2],-1)
C=[]
for d in D:
  x=X(d,'s800'); a=att(x,.4); C.append(coarse(d,[pool(d,x),pool(d,a),deconv(d,a,100,1),deconv(d,x,200,1)]))
for i in range(4):
  fn=lambda d,p: hier(d,p,d['fs'][i],p['cue']*d['ds'][i])
  t=time.process_time()
  p=es(C,fn,P0|dict(g=10,v=.5,cue=2,w=15000,lc=1000,floor=3e-4),'g v cue w lc ev lab tex centre floor adapt'.split(),gens=30,batch=10,lr=.25); print(p,time.process_time()-t); show(str(i),C,fn,p)
