"""The stand-in world. The product and its tools are real; only what is outside is played.

`supplies` fetches packages, then `seal` moves the test run into namespaces with no route out, a new
HOME and a cleared environment. In there, `world` plays DNS and every web site.
"""
