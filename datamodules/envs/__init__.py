"""Environment adapters. Nothing here imports torch, since spawned workers load it."""
