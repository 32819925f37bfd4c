from lab import *
from PIL import Image
from segpipe_plugins.deep.dinov2 import _on_fixed_axes as fx
I=(13,14,15,10,26,25,0,1,197,63,79,134,94,106,186,199,187,112)
D=[pickle.load(open(f'/tmp/deepcache/{ids[i]}.pk','rb')) for i in I]
col=np.array([[230,25,75],[60,180,75],[255,225,25],[0,130,200],[245,130,48],[145,30,180],[70,240,240],[240,50,230],[210,245,60],[250,190,212],[0,128,128],[220,190,255],[170,110,40]]*3,'u1')
rows=[[np.asarray(Image.open(f"/work/shared/data/bsds500/train/{d['id']}.jpg")) for d in D]]
for d in D: d['f']=cellatt(d,dec(d,unit(net(d,'s800'))),.25,384); d['c']=unit(net(d,'s800','cls'))
def go(g,k=9):
  F=[g(d).astype('f') for d in D]; rng=np.random.default_rng(0); Z=np.vstack([f[rng.choice(d['cells'].ravel(),200)] for d,f in zip(D,F)])
  cv2.setRNGSeed(0); c=cv2.kmeans(Z,k,None,(3,20,.001),8,cv2.KMEANS_PP_CENTERS)[2]
  rows.append([col[((c*c).sum(1)-2*f@c.T).argmin(1)][d['cells']] for d,f in zip(D,F)])
go(lambda d:d['f']); go(lambda d:fx(d['f'],64)); go(lambda d:d['f']-d['f']@d['c'].T@d['c']); go(lambda d:d['f']-.6*np.average(d['f'],0,d['n']))
im=np.vstack([np.hstack([cv2.resize(a,(170,115),interpolation=0) for a in r[h:h+9]]) for h in (0,9) for r in rows]); Image.fromarray(im).save('/tmp/deep1.png')
