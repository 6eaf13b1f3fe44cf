"""The Python calls behind the verbs that use the pipeline or a knowledge base. `anefw` exports them."""
