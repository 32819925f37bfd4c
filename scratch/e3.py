from lab import *
D=load(80)
def P(n,f): proxy(n,D,lambda d:pool(d,f(d)))
P('norm',lambda d:norm(X(d)))
P('unit',lambda d:unit(X(d)))
proxy('unit after',D,lambda d:unit(pool(d,X(d))))
for t in .2,.4: P(f'att{t}',lambda d:att(X(d),t))
for t in .25,.5: P(f'spec{t}',lambda d:spec(X(d),t,16,1))
for e in .1,1: P(f'maf{e}',lambda d:maf(X(d,c=64),16,e))
P('maf4',lambda d:maf(X(d,c=64),6,.3))
P('k+l',lambda d:np.dstack([X(d),1.5*X(d,k='k')]))
P('k8',lambda d:X(d,k='k',c=8))
P('maf k',lambda d:maf(X(d,k='k',c=64),16,.3))
P('r+s',lambda d:np.dstack([X(d),X(d,'s800')]))
def two(d,s,k='l12'):
  a=unit(net(d,s+'800',k)); b=unit(net(d,s+'400m',k)); return pca(a+.7*cv2.resize(b.reshape(*b.shape[:2],-1)[...,:128],a.shape[1::-1]).repeat(3,2)*0+.7*np.dstack([cv2.resize(np.ascontiguousarray(q),a.shape[1::-1]) for q in np.split(b,3,2)]))
P('two r',lambda d:two(d,'r')); P('two s',lambda d:two(d,'s'))
def sal(d,s='r800'):
  return unit(net(d,s))@unit(net(d,s,'cls'))[0][:,None]
proxy('sal',D,lambda d:pool(d,X(d)),lambda d:pool(d,sal(d)))
proxy('k,l',D,lambda d:pool(d,X(d)),lambda d:pool(d,X(d,k='k')))
proxy('l,l6',D,lambda d:pool(d,X(d)),lambda d:pool(d,X(d,k='l9')))
def ramp(x):
  f=x.reshape(-1,x.shape[-1]); return x
