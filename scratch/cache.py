import pickle,sys,numpy as np,segpipe,tifffile
sys.path.insert(0,'scratch')
from look import *
import plain_structure as ps
from skimage import color
from segpipe.report.scores import score
from segpipe.files.labels import read_truths
out=[]
def add(k,im,truth=None,vol=False):
    p=segpipe.prepare(im,plain=False,**({'channel_axis':None} if vol else {})); out.append((k,p.scene,p.solve().labels.astype('u1'),truth))
for k,im,t in ps.scenes(D,0): add(k,im,t,t.ndim==3)
st=tifffile.imread(D/'nuclei/stack.tif'); add('stackz',st[10]);add('stackz',st[20]); print(st.dtype,st.min(),st.max())
for n,im in real(): add(n,im)
i=data.immunohistochemistry()
for x in i[:256,:256],i[256:,256:],i[300:,100:300],i[:128,:128],color.rgb2gray(i): add('ihc',x)
for p in sorted((D/'bsds500/train').glob('*.jpg')):
    im=np.asarray(Image.open(p).convert('RGB')); add('photo',im,read_truths(p.with_suffix('.npz'),im.shape[:2]))
pickle.dump(out,open('/tmp/plain_cache.pkl','wb'))
t=tifffile.imread(D/'nuclei/stack_truth.tif')
import matplotlib.pyplot as P
f,a=P.subplots(2,4,figsize=(14,7));a=a.ravel()
for j,z in enumerate((5,15,25)): a[j].imshow(st[z],cmap='gray');a[4+j].imshow(t[z])
a[3].hist(st.ravel(),100);a[7].hist(data.gravel().ravel(),100);P.savefig('/tmp/plain_a.png')
