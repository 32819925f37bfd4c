import sys,time,numpy as np,segpipe,cv2,tifffile
from pathlib import Path
from PIL import Image
from skimage import data
D=Path('/work/shared/data')
def real():
    for n in 'page text coins immunohistochemistry checkerboard shepp_logan_phantom brick grass gravel cell microaneurysms moon retina camera colorwheel clock logo coffee'.split():
        try: im=getattr(data,n)()
        except Exception as e: print(n,'missing'); continue
        yield n,im[...,:3] if im.ndim==3 else im
    for p in sorted((D/'screens').glob('*.png')): yield p.stem,np.asarray(Image.open(p).convert('RGB'))
    for p in sorted((D/'nuclei/brightfield').glob('????????.png')): yield p.stem,np.asarray(Image.open(p))
def nuc(k,h=0):
    for p in sorted((D/'nuclei'/k).glob('????????.png'))[h::2]: yield p.stem,np.asarray(Image.open(p))
def tile(n,r,S=300):
    a=r.picture(); l=r.labels[len(r.labels)//2] if r.labels.ndim==3 else r.labels
    b=np.random.default_rng(1).integers(30,255,(999,3)).astype('u1')[l%999]
    t=np.hstack([cv2.resize(x,(S,S*3//4),interpolation=cv2.INTER_AREA) for x in (a,b)])
    cv2.putText(t,f"{n} {len(r.models)}/{r.regions.max()} {'P' if r.facts.get('plain') else ''}",(3,16),0,.5,(255,0,0),2); return t
def sheet(ts,out,c=3):
    ts=ts+[ts[0]*0]*(-len(ts)%c); Image.fromarray(np.vstack([np.hstack(ts[i:i+c]) for i in range(0,len(ts),c)])).save(out)
if __name__=='__main__':
    ts=[]
    for n,im in eval(sys.argv[1]):
        t=time.process_time(); r=segpipe.segment(im); print(n,r.labels.shape,len(r.models),r.regions.max(),round(time.process_time()-t,2),end='; '); ts.append(tile(n,r))
    sheet(ts,'/tmp/plain_a.png')
