"""What a trained model loses when its syntax is taken away.

A control tree has one label throughout, which the model may never have seen. So a score can fall because of the
labels alone, and a second control keeps the real labels.
"""
