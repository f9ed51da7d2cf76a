"""What the tests share: a scripted model server, sample projects, and a real JupyterLab."""
