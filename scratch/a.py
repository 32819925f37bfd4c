import segpipe,numpy as np,cProfile,pstats,time,glob
P=sorted(glob.glob('/work/shared/data/bsds500/train/*.jpg'))[:6]; segpipe.segment(P[0],'semantic')
pr=cProfile.Profile(time.process_time); pr.enable()
for p in P[1:]: segpipe.segment(p,'semantic')
pr.disable(); pstats.Stats(pr).sort_stats('tottime').print_stats(45)
