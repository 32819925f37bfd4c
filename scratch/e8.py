from lab import *
D=setup()
def V(*a,**k): VV(D,*a,**k)
for d in D: d['f']=dec(d,Y(d,64))
V('64 t.25',lambda d:cellatt(d,d['f'],.25))
V('32 t.35',lambda d:cellatt(d,d['f'][:,:32],.35)*1.3)
V('32 t.25 nocue',lambda d:cellatt(d,d['f'][:,:32],.25),cue=0)
def W(d,c,lam): return lam*np.bincount(d['inv'],np.exp(-np.array(c,'f')@d['ev'])+.003)
for c,l in ([1]*8,30),([1]*8,300),([0,0,1.5,1,0,1.5,1.5,0],100),([.8,.8,1,1,0,0,0,0],60): V(f'{c} {l}',lambda d:cellatt(d,decw(d,Y(d),W(d,c,l)),.25))
