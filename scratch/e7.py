from lab import *
D=setup()
def V(*a,**k): VV(D,*a,**k)
def anti(x,t,s,k):
  p=np.indices(x.shape[:2]).transpose(1,2,0).astype('f'); K=aff(x,t)*(1-k*aff(p,s*s)); return (K@x.reshape(len(K),-1)[:,:12]/K.sum(1,keepdims=True)).reshape(*x.shape[:2],-1)
V('anti',lambda d:dec(d,anti(Y(d),.3,8,.8)))
def r(d):
  x=unit(net(d,'s800')); return x
M={}
for d in D: x=r(d); M.setdefault(x.shape,[]).append(x.astype('f2'))
M={k:np.mean(v,0,dtype='f') for k,v in M.items()}
f=np.vstack([(m-m.mean((0,1))).reshape(-1,384) for m in M.values()]); _,s,vt=np.linalg.svd(f,full_matrices=False); print((s[:12]**2/len(f)).round(4))
for k in 2,8: V(f'nopos{k}',lambda d:dec(d,att(pca((x:=r(d))-x@vt[:k].T@vt[:k]),.4)[...,:12]))
def after(d,f,t):
  x=Y(d).reshape(-1,32); K=np.exp((2*f@x.T-(x*x).sum(1))/t); return (K@x[:,:12])/K.sum(1,keepdims=True)
V('after+smooth',lambda d:smooth(d,after(d,dec(d,Y(d),50),.35),50,1))
def cellatt(d,t):
  f=dec(d,Y(d)); K=aff(f,t)*d['n'].astype('f'); return K@f[:,:12]/K.sum(1,keepdims=True)
V('cell att',lambda d:cellatt(d,.15))
def prof(x,t):
  K=aff(x,t); K=np.sqrt(K/K.sum(1,keepdims=True)); return pca(K.reshape(*x.shape[:2],-1),12)
V('hellinger',lambda d:dec(d,prof(Y(d),.3))*.8)
def bsh(x,t,n):
  for _ in range(n): x=att(x,t); t*=.4
  return x[...,:12]
V('blurring ms',lambda d:dec(d,bsh(Y(d),.3,2)))
def resid(x):
  a=att(x,.4); e=(x-a); return a
V('r+s',lambda d:dec(d,pca(att(np.dstack([X(d),Y(d)])*.707,.4),12)))
