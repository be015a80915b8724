"""What is decided before anything is played or spent: the project, the config, the jobs and the plan."""
