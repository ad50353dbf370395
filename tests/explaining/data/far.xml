<?xml version="1.0" encoding="utf-8"?>
<ComputeSanitizerOutput>
  <record>
    <kind>Precise</kind>
    <level>Error</level>
    <who>
      <threadIdx>
        <x>5</x>
        <y>0</y>
        <z>0</z>
      </threadIdx>
      <blockIdx>
        <x>2</x>
        <y>0</y>
        <z>0</z>
      </blockIdx>
    </who>
    <what>
      <text>Invalid __global__ atomic of size 4 bytes is out of bounds</text>
      <space>__global__</space>
      <size>4</size>
      <direction>atomic</direction>
      <error>out of bounds</error>
      <address>0x7f1f8ac02000</address>
    </what>
    <where>
      <func>far</func>
      <path>/notebooks/cell</path>
      <line>11</line>
      <pc>0xd0</pc>
    </where>
  </record>
</ComputeSanitizerOutput>
