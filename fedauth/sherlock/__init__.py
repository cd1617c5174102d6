"""The tables and the theft detector of Mirsky, Shabtai, Rokach, Shapira and Elovici,
"SherLock vs Moriarty: A Smartphone Dataset for Cybersecurity Research".
"""
