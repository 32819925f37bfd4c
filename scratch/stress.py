import sys; sys.path.insert(0,'scratch')
from look import *
from scipy import ndimage as N
import io
rng=np.random.default_rng(0);u=lambda x:np.clip(x,0,255).round().astype('u1')
def S(n,im,want,**o):
    t=time.process_time();r=segpipe.segment(im,**o);print(n,len(r.models),r.regions.max(),'want',want,'P'*r.facts['plain'],f'{time.process_time()-t:.1f}s',flush=True);return r
y,x=np.indices((1000,1000))%100-50; d=np.hypot(y,x)
S('discs',u(20+200*(d<25)),101);S('discs n',u(20+200*(d<25)+rng.normal(0,25,d.shape)),101);S('faint',u(120+8*(d<25)),101);S('faint n',u(120+10*(d<25)+rng.normal(0,3,d.shape)),101)
S('r2',u(20+200*(d<2)),101);S('r3 n',u(20+100*(d<3)+rng.normal(0,10,d.shape)),101);S('r6 n',u(60+60*(d<6)+rng.normal(0,20,d.shape)),101)
Y,X=np.indices(d.shape);ids=Y//100*10+X//100
S('varied',u(20+rng.uniform(50,230,100)[ids]*(d<20)+rng.normal(0,3,d.shape)),101)
S('hues',u(np.where((d<20)[...,None],rng.uniform(60,255,(100,3))[ids],10)),101)
S('vign',u((60+120*(d<20))*(1-.7*((Y-500)**2+(X-500)**2)/5e5)+rng.normal(0,3,d.shape)),101)
S('three dots',u(200-150*((d<4)&(ids%37==5))+rng.normal(0,3,d.shape)),4)
S('half+dots',u(40+100*(X>500)+100*(d<8)),102)
S('gauss spots',u(20+200*np.exp(-d**2/200)+rng.normal(0,4,d.shape)),101)
S('big',cv2.resize(u(20+200*(d<10)),(4000,4000)),101)
S('mask',u(20+200*(d<25)),51,mask=X<500)
S('16bit',(1000+300*(d<25)+rng.normal(0,30,d.shape)).astype('u2'),101)
for q in 8,30: S('chess',u(255*((Y//q+X//q)%2))[:480,:480],(480//q)**2)
S('mosaic',u(rng.uniform(0,255,(20,20,3))[Y//50,X//50]),400)
S('greymosaic',u(rng.uniform(0,255,(20,20))[Y//50,X//50]),400)
for n,im in dict(uni=rng.uniform(0,255,(300,300)),uni3=rng.uniform(0,255,(64,64,3)),sp=np.where(rng.random((300,300))<.05,255,100),pois=rng.poisson(.5,(300,300))*40,binary=255*(rng.random((200,200))<.5),ramp=X[:300,:256],ramp2=(X+Y)/8,ramp3=100+X/100,steps=X//100*2+90,sine=128+60*np.sin(X/3),grass=data.grass(),gravel=data.gravel(),grass256=data.grass()[:256,:256],grav256=data.gravel()[:256,:256],tex=128+200*N.gaussian_filter(rng.normal(size=(256,256)),2)).items(): S(n,u(im),1)
b=io.BytesIO();Image.fromarray(u(rng.normal(120,3,(300,300,3)))).save(b,'JPEG',quality=40);S('jpeg',np.asarray(Image.open(b)),1)
S('noisevol',rng.normal(100,10,(50,50,50)),1,channel_axis=None)
z=np.linalg.norm(np.indices((128,)*3)%16-7.5,axis=0)<5; S('balls',u(60+80*z+rng.normal(0,15,z.shape)),513,channel_axis=None)
S('balls sp',u(60+80*z+rng.normal(0,15,z.shape))[:64:2,:64,:64],65,channel_axis=None,spacing=(2,1,1))
st=tifffile.imread(D/'nuclei/stack.tif');S('stack',st,52,channel_axis=None);print([int(segpipe.segment(s).regions.max()) for s in st])
for im in u(20+200*(d<25))[:500,:500],data.page(),np.asarray(Image.open(D/'bsds500/train/15088.jpg')),next(nuc('fluorescence'))[1]:
    p=segpipe.prepare(im);f=lambda r:f'{len(r.models)}/{r.regions.max()}'
    print([f(p.solve(detail=x)) for x in (.01,.1,.3,1,1.1,3,10)],[f(p.solve(regions=x)) for x in (1,2,3,5,10,30,100)])
