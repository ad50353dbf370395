<?xml version="1.0" encoding="utf-8"?>
<ComputeSanitizerOutput>
  <record>
    <kind>Precise</kind>
    <level>Error</level>
    <who>
      <threadIdx>
        <x>0</x>
        <y>0</y>
        <z>0</z>
      </threadIdx>
      <blockIdx>
        <x>0</x>
        <y>0</y>
        <z>0</z>
      </blockIdx>
    </who>
    <what>
      <text>Invalid __global__ read of size 4 bytes is out of bounds</text>
      <space>__global__</space>
      <size>4</size>
      <direction>read</direction>
      <error>out of bounds</error>
      <address>0x7fe102bffffc</address>
    </what>
    <where>
      <func>under</func>
      <path>/notebooks/cell</path>
      <line>8</line>
      <pc>0xb0</pc>
    </where>
  </record>
</ComputeSanitizerOutput>
