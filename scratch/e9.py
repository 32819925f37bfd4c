from lab import *
import lab
lab.S3=2**np.array([-.3,-.1,.1,.3]); lab.S=S=2**np.arange(-1.6,1.7,.2)
C=pickle.load(open('/tmp/deepcache/real.pkl','rb'))
for d in C: d['ev']=np.r_[d['ev'][:4].sum(0,keepdims=True),d['ev'][4:8].sum(0,keepdims=True),d['ev'][8:]]; 
def f(d,p):
  c=np.array([p[k] for k in 'a b k8 k9 k10 k11'.split()],'f'); ev=c@d['ev']
  o,s=hier(d,p,d['f'],ev-np.log(np.exp(c@M))*p['z']); return o,s/p['s']
M=np.array([3.2,4,2.9,2.3,1.5,.19])*.6
p=P3|dict(a=.6,b=.4,k8=1,k9=0,k10=0,k11=0,z=1,w=245,floor=.018,s=1.3,lab=1.7,lc=2500,lev=3,centre=0,adapt=.2)
q=es(C,f,p,'a b k8 w floor lab lc lev s'.split(),gens=80,batch=20,lr=.09,sig=.25,seed=1); print(q); show('end',C,f,q)
