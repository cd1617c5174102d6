"""A wrist-pulse second factor that can be revoked.

After Cao et al., "Towards Nonintrusive and Secure Mobile Two-Factor Authentication on Wearables"
(PPGPass). Section and equation numbers in this package are that paper's.
"""
