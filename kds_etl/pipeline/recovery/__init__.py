"""One record of each tenant and source (`state`), one judge of what is due (`assess`) and one writer (`apply`)."""
