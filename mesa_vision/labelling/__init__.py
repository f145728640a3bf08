"""The local web pages for labelling. They only translate to and from `workflows`."""
