"""Judges calls to Vercel's and Cloudflare's APIs."""
