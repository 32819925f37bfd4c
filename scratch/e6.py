from lab import *
D=setup()
Y=lambda d,c=32:X(d,'s800',c=c)
def V(n,g,wt=None,**q):
  C=use(D,g,wt); j,r,s=best((curve(C,fn,P2|q)+curve(C,fn,P2|dict(ev=.45,cue=4.5,g=24,lc=700)|q))/2); print(f'{n:20}{j:.4f}',r.round(3),round(s,2),flush=True)
def up(x): return x
def A(x,t=.4,y=None): return att(x,t,y)[...,:12]
for d in D: d['a']=A(Y(d)); d['f']=dec(d,d['a'])
V('ref',lambda d:d['f'])
V('reg',lambda d:dec(d,A(X(d))))
V('keys',lambda d:dec(d,A(norm(X(d,'s800','k'))*.78)))
V('reg keys',lambda d:dec(d,A(norm(X(d,'r800','k'))*.78)))
V('iter',lambda d:dec(d,d['a'],400,f=d['f'],c=15))
V('al.6',lambda d:dec(d,d['a'],30,.6,.001))
def sink(x,t):
  K=aff(x,t); u=np.ones(len(K),'f')
  for _ in range(10): u=np.sqrt(u/(K@u))
  return ((K*u*u[:,None])@x.reshape(len(K),-1)).reshape(x.shape)[...,:12]
V('sinkhorn',lambda d:dec(d,sink(Y(d),.4)))
def after(d):
  f=dec(d,Y(d)); x=Y(d).reshape(-1,32); K=np.exp((2*f@x.T-(x*x).sum(1))/.3); return (K@x[:,:12])/K.sum(1,keepdims=True)
V('att after',after)
def local(x,t,s):
  p=np.indices(x.shape[:2]).transpose(1,2,0).astype('f')/s*t**.5; return att(np.dstack([x,p]),t,x)[...,:12]
V('local8',lambda d:dec(d,local(Y(d),.6,8)))
def cosatt(x,t):
  f=x.reshape(-1,x.shape[-1]); u=unit(f); K=np.exp(u@u.T/t); return (K@f[:,:12]/K.sum(1,keepdims=True)).reshape(*x.shape[:2],-1)
V('cos.3',lambda d:dec(d,cosatt(Y(d),.3)))
def power(x): s=x.std((0,1)); return (x*(s/s[0])**1)[...,:12]*.7
V('linear',lambda d:dec(d,power(Y(d))))
