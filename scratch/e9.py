from lab import *
C=pickle.load(open('/tmp/deepcache/real.pkl','rb')); print(np.mean([d['ev'].mean(1) for d in C],0))
for q in {},dict(k11=4),dict(k11=8),dict(k11=16),dict(k8=.1),dict(k8=.3),dict(k9=.2),dict(k9=.5),dict(k10=.3): show(str(q),C,fn2,P3|q)
