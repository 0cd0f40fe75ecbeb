"""What the studio and the chat endpoints share: sign-in, request guards, and watching a run."""
