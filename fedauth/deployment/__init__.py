"""A real task: a requester on Flower's SuperLink, and devices that join it as SuperNodes.

Each side runs its installed app in its own process, so no app bundle exists and no key is handed
to another process.
"""
