"""A study to jobs, and what each kind of job needs and yields."""
