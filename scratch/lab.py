import numpy as np, pickle, heapq, numba, cv2, time
from pathlib import Path
from scipy import sparse
from scipy.sparse.linalg import splu
ids=[p.stem for p in sorted(Path('/work/shared/data/bsds500/train').glob('*.jpg'))]
def load(n,lo=0): return [pickle.load(open(f'/tmp/deepcache/{i}.pk','rb')) for i in ids[lo:n]]
NL=(np.arange(40000)*np.log2(np.arange(40000).clip(1))).astype(np.float32)
@numba.njit(cache=True,fastmath=True)
def cost(a,b,k,n,H,hw,F,Q,P,NL):
  m=n[a]+k*n[b]; c=NL[m]*(P[0]+P[1])
  s=np.float32(0)
  for i in range(H.shape[1]): s+=hw[i]*NL[np.uint32(H[a,i]+k*H[b,i])]
  c-=s
  q=np.float32(0); kk=np.float32(k)
  for i in range(F.shape[1]): q+=(F[a,i]+kk*F[b,i])**2
  w=Q[a,1]+k*Q[b,1]
  v=max((Q[a,0]+k*Q[b,0]-q/w)/w,0)
  # P2: weight, P3: variance floor; linear as P3 -> inf
  return c+P[2]*w*(P[3]+.3)*np.log(1+v/P[3])
@numba.njit(cache=True)
def merge(n,H,hw,F,Q,P,pairs,W,lc,NL):
  N=len(n); own=np.array([cost(a,a,0,n,H,hw,F,Q,P,NL) for a in range(N)])
  A=np.zeros((N,N),np.float32); ver=np.zeros(N,np.int64); h=[(0.,0,0,0)]; h.pop()
  for e in range(len(pairs)):
    a,b=pairs[e]; A[a,b]=A[b,a]=W[e]+1e-6
    h.append(((cost(a,b,1,n,H,hw,F,Q,P,NL)-own[a]-own[b])/(W[e]+lc),a,b,0))
  heapq.heapify(h); out=np.zeros((N-1,2),np.int64); st=np.zeros(N-1); ht=np.zeros(N); t=0
  while h:
    r,a,b,v=heapq.heappop(h)
    if ver[a]>v or ver[b]>v: continue
    out[t]=a,b; st[t]=ht[a]=max(r,ht[a],ht[b]); t+=1; ver[a]=t; ver[b]=1<<30
    n[a]+=n[b]; H[a]+=H[b]; F[a]+=F[b]; Q[a]+=Q[b]; own[a]=cost(a,a,0,n,H,hw,F,Q,P,NL)
    for c in range(N): A[a,c]+=A[b,c]
    for c in range(N):
      if A[a,c]>0 and c!=a and ver[c]<1<<30:
        A[c,a]=A[a,c]; heapq.heappush(h,((cost(a,c,1,n,H,hw,F,Q,P,NL)-own[a]-own[c])/(A[a,c]+lc),a,c,t))
  o=np.argsort(st[:t],kind='mergesort'); return out[o],st[o]
@numba.njit(cache=True)
def cut(out,k,N):
  r=np.arange(N)
  for i in range(k-1,-1,-1): r[out[i,1]]=r[out[i,0]]
  m=np.full(N,-1); c=0
  for i in range(N):
    if m[r[i]]<0: m[r[i]]=c; c+=1
  return m[r]
@numba.njit(cache=True)
def score(l,T):
  M=np.zeros((T[-1,0]+1,l.max()+1,T[:,2].max()+1))
  for p,c,s,v in T: M[p,l[c],s]+=v
  o=np.zeros(3)
  for m in M:
    f=m.sum(1); t=m.sum(0); N=f.sum(); o[1]+=1-((f*f).sum()+(t*t).sum()-2*(m*m).sum())/N/N
    for j in range(len(t)):
      b=0.
      for i in range(len(f)):
        v=m[i,j]
        if v: b=max(b,v/(f[i]+t[j]-v)); o[2]+=v/N*np.log2(f[i]*t[j]/v/v)
      o[0]+=b*t[j]/N
  return o/len(M)
def net(d,spec,key='l12'):
  x=np.load(f"/tmp/deepcache/{d['id']}_{spec}.npz")[key].astype(np.float32); return x
def unit(x): return x/np.linalg.norm(x,axis=-1,keepdims=True)
def pca(x,k=32):
  f=x.reshape(-1,x.shape[-1]); f=f-f.mean(0)
  v=np.random.default_rng(0).normal(size=(f.shape[1],k+10)).astype('f')
  for _ in range(3): v=np.linalg.qr(f.T@(f@v))[0]
  g=f@v; w=np.linalg.eigh(g.T@g)[1][:,:-k-1:-1]; return (g@w).reshape(*x.shape[:-1],k)
def lin(a,b):
  p=((np.arange(b)+.5)*a/b-.5).clip(0,a-1); return sparse.csr_array(np.maximum(0,1-abs(p[:,None]-np.arange(a))).astype('f'))
def cover(d,shape):
  k=('A',shape)
  if k not in d:
    c=d['cells']; G=sparse.csr_array((np.ones(c.size,'f'),(c.ravel(),np.arange(c.size))))
    d[k]=(G@sparse.kron(lin(shape[0],c.shape[0]),lin(shape[1],c.shape[1]),'csr'))
  return d[k]
def pool(d,x): return (cover(d,x.shape[:2])@x.reshape(-1,x.shape[-1])/d['n'][:,None]).astype('f')
def hier(d,p,f,cue=0,wt=1,lw=1):
  ev=p['ev']*(d['ev'].sum(0) if 'c0' not in p else np.array([p[f'c{i}'] for i in range(8)],'f')@d['ev'])
  w=np.exp(-ev-(cue[d['inv']] if np.ndim(cue) and len(cue)==len(d['pairs']) else cue))+p['floor']
  w=w*np.exp(p['centre']*d['r2'])*np.where(d['level'],p['lev'],1)*p['w']
  W=np.bincount(d['inv'],w)*lw
  hw=np.r_[np.full(d['H'][0].shape[1],p['lab']),np.full(d['H'][1].shape[1],p['tex'])].astype('f')
  m=(d['n']*wt).astype('f')
  return merge(d['n'].copy(),np.hstack(d['H']),hw,(f*m[:,None]).astype('f'),np.c_[(f*f).sum(1)*m,m].astype(float),np.array([p['lab'],p['tex'],p['g'],p['v']],float),d['pairs'],W,float(p['lc']),NL)
def at(d,h,s,adapt):
  out,st=h; N=len(d['n']); want=s*((N-np.arange(len(st)))/15)**adapt
  return cut(out,int((st<want).sum()),N)
S=2**np.arange(-2,2.01,.2)
def curve(D,fn,p):
  R=np.zeros((len(S),3))
  for d in D:
    h=fn(d,p); R+=[score(at(d,h,s,p['adapt']),d['T']) for s in S]
  return R/len(D)
def J(R): return R[...,0]+R[...,1]-R[...,2]/4
def best(R):
  k=np.array([1,2,3,2,1])/9; R=np.array([np.convolve(r,k,'valid') for r in R.T]).T; i=J(R).argmax(); return J(R)[i],R[i],S[i+2]
def show(name,D,fn,p):
  j,r,s=best(curve(D,fn,p)); print(f'{name:40} J {j:.4f}',r.round(3),f's {s:.2f}',flush=True); return j,s
P0=dict(ev=1,floor=1e-4,centre=1,lev=1.8,w=7000,lab=1,tex=.2,g=0,v=100,lc=600,adapt=.2)
def dist(d,f): return np.linalg.norm(f[d['pairs'][:,0]]-f[d['pairs'][:,1]],axis=1)
def lap(d,w):
  N=len(d['n']); a,b=d['pairs'].T; A=sparse.coo_array((np.r_[w,w],(np.r_[a,b],np.r_[b,a])),(N,N)); return sparse.diags_array(A.sum(1))-A
def smooth(d,f,lam,al):
  w=np.bincount(d['inv'],np.exp(-al*d['ev'].sum(0)))*lam
  return splu((sparse.diags_array(d['n']*1.)+lap(d,w)).tocsc(),permc_spec='MMD_AT_PLUS_A').solve(f*d['n'][:,None]*1.).astype('f')
def deconv(d,x,lam,al,fl=.003):
  A=cover(d,x.shape[:2]).T; m=A.sum(1); B=sparse.diags_array(1/m)@A
  w=np.bincount(d['inv'],np.exp(-al*d['ev'].sum(0))+fl)*lam
  return splu((A.T@B+lap(d,w)).tocsc(),permc_spec='MMD_AT_PLUS_A').solve(A.T@x.reshape(-1,x.shape[-1])*1.).astype('f')
def truthp(d):
  if 'y' not in d:
    T=d['T']; M=np.zeros((T[-1,0]+1,len(d['n']),T[:,2].max()+1)); M[T[:,0],T[:,1],T[:,2]]=T[:,3]; l=M.argmax(2); d['l']=l; d['y']=(l[:,d['pairs'][:,0]]!=l[:,d['pairs'][:,1]]).mean(0)
  return d['y']
def logit(X,y,w):
  X=np.c_[X,np.ones(len(X))]; b=np.zeros(X.shape[1]); w=w/w.sum()
  for _ in range(7):
    p=1/(1+np.exp(-X@b)); b+=np.linalg.solve((X.T*(w*p*(1-p)))@X+1e-8*np.eye(len(b)),X.T@(w*(y-p)))
  p=1/(1+np.exp(-X@b)); return -(w*(y*np.log(p)+(1-y)*np.log(1-p))).sum(),b
def mid(d,k=40):
  if 'mid' not in d:
    truthp(d); N=len(d['n']); out,st=hier(d,P0,np.zeros((N,1),'f')); l=cut(out,N-k,N)
    G=sparse.csr_array((np.ones(N),(l,np.arange(N)))); a,b=np.sort(l[d['pairs']],1).T; x=a!=b
    u,inv=np.unique((a*k+b)[x],return_inverse=True); a,b=u//k,u%k
    L=np.bincount(d['inv']); w=np.bincount(d['inv'],np.exp(-d['ev'].sum(0))+1e-4); m=np.bincount(d['inv'],d['ev'].sum(0))
    s=lambda v:np.bincount(inv,v[x]); n=G@d['n']; H=np.sqrt(G@d['H'][0]/n[:,None]); H2=np.sqrt(G@d['H'][1]/n[:,None])
    T=d['T']; M=np.zeros((T[-1,0]+1,k,T[:,2].max()+1)); np.add.at(M,(T[:,0],l[T[:,1]],T[:,2]),T[:,3]); t=M.argmax(2)
    h=n[a]*n[b]/(n[a]+n[b])
    d['mid']=dict(G=G,a=a,b=b,n=n,s=s,L=L,y=(t[:,a]!=t[:,b]).mean(0),w=np.sqrt(h*s(L)),X=np.c_[np.log(s(w)/s(L)),np.log(s(m)/s(L)),np.log(s(L)),np.log(h),np.linalg.norm(H[a]-H[b],axis=1),np.linalg.norm(H2[a]-H2[b],axis=1)])
  return d['mid']
def proxy(name,D,*fs):
  X=[];Y=[]
  for d in D:
    m=mid(d); r=[];c=[]
    for f in fs:
      f=f(d); g=m['G']@(f*d['n'][:,None])/m['n'][:,None]
      r.append(np.log(np.linalg.norm(g[m['a']]-g[m['b']],axis=1))); c.append(np.log(m['s'](m['L']*dist(d,f))/m['s'](m['L'])+1e-4))
    X.append(np.column_stack([m['X'],*r,*c]))
  X=np.vstack(X); y,w=(np.concatenate([d['mid'][k] for d in D]) for k in 'yw'); k=len(fs)
  l,b=logit(X,y,w)
  print(f'{name:30} base {logit(X[:,:6],y,w)[0]:.4f} reg {logit(X[:,:6+k],y,w)[0]:.4f} cue {logit(np.c_[X[:,:6],X[:,6+k:]],y,w)[0]:.4f} both {l:.4f}',b[:-1].round(2),flush=True)
def X(d,s='r800',k='l12',c=32):
  if (s,k) not in d: d[s,k]=pca(unit(net(d,s,k)),64)
  return d[s,k][...,:c]
def aff(x,t):
  f=x.reshape(-1,x.shape[-1]); q=(f*f).sum(1); return np.exp(((2*f@f.T-q-q[:,None])/t).clip(-30,0))
def att(x,t,y=None,it=1):
  A=aff(x,t); A/=A.sum(1,keepdims=True); y=x if y is None else y; f=y.reshape(len(A),-1)
  for _ in range(it): f=A@f
  return f.reshape(y.shape)
def spec(x,t,k,pw):
  A=aff(x,t); s=A.sum(1)**-.5; A*=s; A*=s[:,None]; v=np.random.default_rng(0).normal(size=(len(A),k+8)).astype('f')
  for _ in range(5): v=np.linalg.qr(A@(A@v))[0]
  e,w=np.linalg.eigh(v.T@A@v); v=(v@w)[:,-2:-k-2:-1]*s[:,None]*np.sqrt((1/s**2).sum())*e[-2:-k-2:-1]**pw
  return v.reshape(*x.shape[:2],-1)
def norm(x): return x/np.sqrt((x*x).sum(-1).mean())
def blur(x,s): return cv2.GaussianBlur(np.ascontiguousarray(x),(0,0),s)
def maf(x,k,eps):
  e=np.vstack([np.diff(x,axis=a).reshape(-1,x.shape[-1]) for a in (0,1)]); C=e.T@e/len(e); w,v=np.linalg.eigh(C); return pca(x@(v/np.sqrt(w+eps*w.mean())),k)
def coarse(d,fs,k=300):
  "Premerged; fs are per-cell features."
  N=len(d['n']); out,st=hier(d,P0|dict(g=10,lc=3000),fs[0]); l=cut(out,N-k,N); G=sparse.csr_array((np.ones(N,np.int32),(l,np.arange(N))))
  a,b=np.sort(l[d['pairs']],1).T; keep=(a!=b)[d['inv']]; u,inv=np.unique((a*k+b)[d['inv']][keep],return_inverse=True)
  T=d['T']; M=np.zeros((T[-1,0]+1,k,T[:,2].max()+1),int); np.add.at(M,(T[:,0],l[T[:,1]],T[:,2]),T[:,3]); n=G@d['n']
  return dict(id=d['id'],cells=l[d['cells']],n=n,pairs=np.c_[u//k,u%k],inv=inv,ev=d['ev'][:,keep],level=d['level'][keep],r2=d['r2'][keep],H=[G@h for h in d['H']],T=np.c_[np.argwhere(M),M[M>0]],fs=[(G@(f*d['n'][:,None])/n[:,None]).astype('f') for f in fs],ds=[dist(d,f)[d['inv']][keep] for f in fs])
S3=2**np.array([-.2,0,.2])
def ev(D,fn,p): return np.mean([[score(at(d,h,s,p['adapt']),d['T']) for s in S3] for d in D for h in [fn(d,p)]],(0,1))
def es(D,fn,p,keys,gens=40,pop=8,batch=16,sig=.3,lr=.12,seed=0):
  rng=np.random.default_rng(seed); x=np.log([p[k] for k in keys]); m=0; xs=[]; sc=None
  mk=lambda x:p|dict(zip(keys,np.exp(x).tolist()))
  for g in range(gens):
    z=rng.normal(size=(pop,len(x))); df=[]
    for e in z:
      B=[D[i] for i in rng.choice(len(D),batch,False)]; df.append(J(ev(B,fn,mk(x+sig*e)))-J(ev(B,fn,mk(x-sig*e))))
    df=np.array(df); r=np.sqrt((df**2).mean()); sc=r if sc is None else .8*sc+.2*r
    m=.5*m+(df/sc)@z/pop; x=x+lr*m*(1-.6*g/gens); xs.append(x)
  return {k:float(f'{v:.3g}') for k,v in mk(np.mean(xs[-gens//4:],0)).items()}
def setup():
  f=Path('/tmp/deepcache/all.pkl')
  if f.exists(): return pickle.load(open(f,'rb'))
  D=load(200)
  for d in D:
    x=X(d,'s800'); d['c']=c=coarse(d,[deconv(d,att(x[...,:32],.4),100,1)*1.4],350)
    l=np.empty(len(d['n']),int); l[d['cells']]=c['cells']; d['G']=sparse.csr_array((d['n']/c['n'][l],(l,np.arange(len(l))))); d['keep']=d['inv'][(l[d['pairs'][:,0]]!=l[d['pairs'][:,1]])[d['inv']]]
  pickle.dump(D,open(f,'wb')); return D
def use(D,g,wt=None):
  C=[]
  for d in D:
    f=g(d); C.append(d['c']|dict(f=(d['G']@f).astype('f'),dd=dist(d,f)[d['keep']],wt=1 if wt is None else d['G']@wt(d)))
  return C
def fn(d,p):
  o,s=hier(d,p,d['f'],p['cue']*d['dd']**p.get('pw',1),d['wt']); return o,s/p.get('s',1)
P1={'ev': 0.598, 'floor': 0.000912, 'centre': 0.569, 'lev': 1.8, 'w': 3960.0, 'lab': 0.331, 'tex': 0.0571, 'g': 22.8, 'v': 0.529, 'lc': 1090.0, 'adapt': 0.4, 'cue': 3.6,'s':1.3,'pw':1}
P2=P1|dict(v=100,tex=0,g=30,s=.75,adapt=.3,lev=1.4,ev=.55)
def dec(d,x,lam=100,al=1,fl=.003,f=None,c=0):
  A=cover(d,x.shape[:2]).T; m=A.sum(1); B=sparse.diags_array(1/m)@A
  w=np.bincount(d['inv'],np.exp(-al*d['ev'].sum(0)))*(1 if f is None else np.exp(-c*dist(d,f)))+fl*np.bincount(d['inv'])
  return splu((A.T@B+lap(d,w*lam)).tocsc(),permc_spec='MMD_AT_PLUS_A',diag_pivot_thresh=0,options=dict(SymmetricMode=True)).solve(A.T@x.reshape(-1,x.shape[-1])*1.).astype('f')
Y=lambda d,c=32:X(d,'s800',c=c)
def VV(D,n,g,wt=None,**q):
  C=use(D,g,wt); j,r,s=best((curve(C,fn,P2|q)+curve(C,fn,P2|dict(ev=.45,cue=4.5,g=24,lc=700)|q))/2); print(f'{n:20}{j:.4f}',r.round(3),round(s,2),flush=True)
S=2**np.arange(-2.6,1.3,.2)
def cellatt(d,f,t,k=12):
  K=aff(f,t)*d['n'].astype('f'); return K@f[:,:k]/K.sum(1,keepdims=True)
def decw(d,x,w):
  A=cover(d,x.shape[:2]).T; m=A.sum(1); B=sparse.diags_array(1/m)@A
  return splu((A.T@B+lap(d,w)).tocsc(),permc_spec='MMD_AT_PLUS_A',diag_pivot_thresh=0,options=dict(SymmetricMode=True)).solve(A.T@x.reshape(-1,x.shape[-1])*1.).astype('f')
def fn2(d,p):
  c=np.array([p[f'k{i}'] for i in range(12)],'f'); c[:8]*=p['e']; o,s=hier(d,p,d['f'],c@d['ev']); return o,s/p['s']
P3=P2|dict(ev=0,e=.55,**{f'k{i}':float(i<8) for i in range(12)})
